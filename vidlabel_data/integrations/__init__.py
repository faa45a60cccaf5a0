"""All that knows of training frameworks, with the versions tested."""
