# A personal assistant: confirm the first email, and answer "always" to stop being asked.
#
# All four examples govern one tool, send_email({ to, subject, body, ... }), whose `to` is one address.
rules:
  - id: confirm-email
    tool: send_email
    decision: ask
    reason: It sends an email in your name.
    examples:
      - args: { to: friend@example.com, subject: Dinner, body: Friday at eight? }
