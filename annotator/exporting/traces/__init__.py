"""The formats that hold whole videos. Each module that `formats.TRACE_FORMATS` names has `ABOUT` and `files`."""
