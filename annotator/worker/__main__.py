"""A job's subprocess: python -m annotator.worker WORKSPACE JOB ATTEMPT PROGRESS_PIPE"""

import sys

from annotator.runtime import configure_process

if __name__ == "__main__":
    configure_process()
    from annotator.worker.run import main

    main(*sys.argv[1:])
