"""RTP datagrams to whole frames of H.264 or H.265 (RFC 3550, 6184 and 7798).

FFmpeg's own reader needs to be told the codec, takes the next port too, and holds each frame until the next begins.
"""
