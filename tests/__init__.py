from annotator.runtime import configure_process

configure_process()  # as the command does
