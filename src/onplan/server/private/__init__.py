"""`onplan private`: `local` mode for a program in another language, which starts this process and alone can use it.

It serves the gateway's own `/v1` handlers. Its key exists only in its memory and in the pipe to its parent.
"""
