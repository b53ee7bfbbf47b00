providers:
- name: metal
  path: ./command
  args: [machines.yaml]
