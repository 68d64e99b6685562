"""Tests the SQL that the compiler writes on the live warehouse, with SELECTs that read no table."""
