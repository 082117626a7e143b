"""Mappers, combiners and reducers, made from the functions and aggregates of a job."""
