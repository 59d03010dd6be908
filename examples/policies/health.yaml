# Health: clinical details are refused, and the patient's identity is sent but never stored.
rules:
  - id: no-clinical-details
    tool: send_email
    when: has(args.diagnosis) || (args.subject + " " + args.body).matches(r"\b\d{3}-\d{2}-\d{4}\b")
    decision: deny
    reason: Diagnoses and social security numbers may not be emailed. Point to the patient portal instead.
    examples:
      - args: { subject: Results, body: Please call us., diagnosis: asthma }
      - args: { subject: Your record, body: We have 000-12-3456 on file. }

  - id: mask-the-patient
    tool: send_email
    redact: [to, body, diagnosis, patient.*]

  - id: clinicians-send
    tool: send_email
    role: clinician
    decision: allow
    examples:
      - { args: &reminder { subject: Reminder, body: See you on Monday. }, role: clinician }
      - { args: *reminder, role: reception, expect: ask }
