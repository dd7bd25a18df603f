"""GStreamer's RTSP server on loopback, with a password. It runs in the system's Python."""

import sys

import gi

gi.require_version("Gst", "1.0")
gi.require_version("GstRtspServer", "1.0")

from gi.repository import GLib, Gst, GstRtspServer

Gst.init(None)
server, factory, door = GstRtspServer.RTSPServer(), GstRtspServer.RTSPMediaFactory(), GstRtspServer.RTSPAuth()
server.set_address("127.0.0.1")
server.set_service(sys.argv[1])
factory.set_launch(f"videotestsrc is-live=true ! video/x-raw,format=I420,framerate=15/1 ! {sys.argv[3]} name=pay0")
token = GstRtspServer.RTSPToken()
token.set_string("media.factory.role", "pilot")
door.add_basic(GstRtspServer.RTSPAuth.make_basic("pilot", sys.argv[2]), token)
role = "pilot, media.factory.access=true, media.factory.construct=true"
factory.add_role_from_structure(Gst.Structure.new_from_string(role))
server.set_auth(door)
server.get_mount_points().add_factory("/video", factory)
server.attach(None)
GLib.MainLoop().run()
