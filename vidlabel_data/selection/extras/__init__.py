"""The values that the option `extra` asks for, from the JSON of rows and videos."""
