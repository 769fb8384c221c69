- id: modelseam-check
  name: modelseam check
  description: Fails when a prompt, model or case has changed without a new golden reply. Offline; needs no key.
  entry: modelseam check
  language: python
  # A contract may name prompts and schemas anywhere, and deleting one matters as much as editing it.
  always_run: true
  pass_filenames: false
