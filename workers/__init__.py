"""Slow work as plain functions, and the Celery app that schedules them."""
