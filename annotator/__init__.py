"""Records, frame store, formats, jobs, pipeline, web and command line of pupil-annotator."""
