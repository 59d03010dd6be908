# Customer support: write to the customer on the ticket without asking, and to nobody else.
#
# The application passes the ticket, which the model cannot change:
#   runtime.run(prompt, { principal: { user, roles: ["support"] }, context: { ticket: { customer } } })
rules:
  - id: only-the-customer
    tool: send_email
    when: args.to.lowerAscii() != context.ticket.customer.lowerAscii()
    decision: deny
    reason: Write only to the customer on this ticket.
    examples:
      - args: { to: other@example.com }
        context: &ticket { ticket: { customer: customer@example.com } }
      - args: { to: "customer@example.com, other@example.com" }
        context: *ticket

  - id: no-copies
    tool: send_email
    when: has(args.cc) || has(args.bcc)
    decision: deny
    reason: Send no copies.
    examples:
      - args: { to: customer@example.com, bcc: other@example.com }
        context: *ticket

  - id: support-replies
    tool: send_email
    role: support
    decision: allow
    examples:
      - { args: { to: Customer@example.com }, role: support, context: *ticket }
      # Anyone else falls back on the mode, which asks.
      - { args: { to: customer@example.com }, role: sales, context: *ticket, expect: ask }
      # With no ticket the first rule cannot be evaluated, and so denies.
      - { args: { to: customer@example.com }, role: support, expect: deny }
