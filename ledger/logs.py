"""Structured logging that leaves the host program's set-up alone."""

import logging

import structlog


def get_logger(name: str) -> structlog.stdlib.BoundLogger:
    """A structlog logger that writes through `logging`, so never to stdout unless the host says so."""
    return structlog.stdlib.BoundLogger(
        logging.getLogger(name),
        processors=[
            structlog.stdlib.filter_by_level,
            structlog.contextvars.merge_contextvars,
            structlog.processors.format_exc_info,
            structlog.processors.LogfmtRenderer(key_order=["event"], bool_as_flag=False),
        ],
        context={},
    )
