"""What a process holds in memory to search one scope: a cache of the ledger and of stored vectors."""

import os
import sys

if sys.platform == "darwin":
    # FAISS and PyTorch each bring an OpenMP, and the second to start would end the process. Ours starts no threads.
    os.environ.setdefault("KMP_DUPLICATE_LIB_OK", "TRUE")
