"""The operations on people, which the commands and the page share."""
