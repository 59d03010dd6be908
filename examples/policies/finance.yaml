# Finance: an email that orders a payment carries its `amount`. Two people approve each one, and the company orders
# at most 10,000 in any 24 hours.
totals:
  ordered_today: { tool: send_email, amount: args.amount, window: 24h, per: tenant }

rules:
  - id: daily-limit
    tool: send_email
    # A total includes the call that is being judged.
    when: totals.ordered_today > 10000
    decision: deny
    reason: This would pass the limit of 10,000 in 24 hours.
    examples:
      - { args: { amount: 10001 } }
      - { args: { amount: 4001 }, totals: { ordered_today: 6000 } }
      - { args: { amount: 4000 }, totals: { ordered_today: 6000 }, expect: ask }

  - id: two-approvers
    tool: send_email
    decision: ask
    approvers: 2
    expires: 4h
    reason: A payment order needs two approvers.
    examples:
      - { args: { amount: 50 } }
      # An amount that is missing or negative cannot be counted.
      - { args: { to: bank@example.com }, expect: deny }
      - { args: { amount: -50 }, expect: deny }
