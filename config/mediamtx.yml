# mediamtx's settings for docs/ground-stations.md: one stream, named dive, for programs on this computer alone.
rtspAddress: 127.0.0.1:8654  # Cockpit's desktop app takes 8554
rtspTransports: [tcp]
rtmp: false
hls: false
webrtc: false
srt: false
paths:
  dive: {}
