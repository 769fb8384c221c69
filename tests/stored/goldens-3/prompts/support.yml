messages:
  - {role: system, content: "You help the customers of {{ shop }}."}
  - history: turns
  - role: user
    content:
      - text: "{{ question }}"
      - media: photo
