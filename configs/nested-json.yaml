# One nested JSON object to a message, such as
# {"created": 1767265200000, "card": {"country": "NO"}, "items": ["book"], "outcome": {"fraud": false}}
name: payments
kafka:
  brokers: [127.0.0.1:9092]
  input: payments
  format: json
data:
  label: outcome.fraud
  flatten: true
  ignore: [id, outcome, debug]  # whole subtrees, but for the label
  times: [created]
  zone: Europe/Oslo
  new_columns: adopt
