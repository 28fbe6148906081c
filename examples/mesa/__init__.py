"""Tests of passes that are written in C, inside Mesa."""
