providers:
- name: metal
  source: ./command
  args: [machines.yaml]
