"""The option `together`. A group is one sample of the order, and becomes its members only when it is read."""
