# The least that a site file needs: a line across the traffic.
#
#     eigentraffic count video.mp4 --config configs/minimal.yaml

lines:
  - name: main
    # Two points, each [x, y] as fractions of the picture's width and height from its top left.
    points: [[0.05, 0.62], [0.95, 0.62]]
