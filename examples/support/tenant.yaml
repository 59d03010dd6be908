instructions: You are a shop's support agent. Answer briefly. Look an order up before you refund it.
maxRounds: 10
rules:
  - id: refunds
    tool: refund
    decision: ask
    approverRole: finance
    reason: Finance approves every refund.
