"""Reads myCBR projects."""
