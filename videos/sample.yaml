# The site of sample.mp4, which is rendered. Places are fractions of the picture.
lines:
- name: main
  points:
  - [0.3554, 0.5899]
  - [0.6736, 0.4981]
  directions: {forward: southbound, backward: northbound}
  lanes:
  - {name: west, until: 0.53}
  - {name: east, until: 1.0}
name: Rendered sample
calibration:
  rectangle:
    points:
    - [0.3421, 0.4584]
    - [0.5642, 0.4058]
    - [0.7641, 0.6491]
    - [0.4608, 0.7613]
    width_m: 8.4
    length_m: 12.0
