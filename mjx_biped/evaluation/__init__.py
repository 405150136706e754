"""Judges an exported policy by physics: in C MuJoCo, on robots that it did not train on."""
