"""Named versions of a workspace: git tags over what DVC has cached."""
