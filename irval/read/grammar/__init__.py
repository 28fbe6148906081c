"""The lark grammar of one line of NIR."""
