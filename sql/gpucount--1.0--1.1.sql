\echo Use "ALTER EXTENSION gpucount UPDATE TO '1.1'" to load this file. \quit

-- CREATE EXTENSION runs the script of 1.0 and then this one, so a new database and an updated one are alike.
