dependencies:
  - name: socket
