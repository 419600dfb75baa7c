"""Describing and naming clusters."""
