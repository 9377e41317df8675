# TLS and SASL, on topics made beforehand. `pipeline check --connect` prints the
# topics and ACLs that the job needs.
name: fraud
kafka:
  brokers: [kafka-1.example.com:9093, kafka-2.example.com:9093]
  input: payments
  create_topics: false
  models: ml.fraud.models
  state: ml.fraud.state
  rejects: ml.fraud.rejects
  tls:
    ca_file: /etc/etastream/ca.pem
    # For mutual TLS:
    # cert_file: /etc/etastream/client.pem
    # key_file: /etc/etastream/client.key
  sasl:
    mechanism: scram-sha-512
    username: fraud-job
    password_file: /run/secrets/kafka-password   # or ETASTREAM_KAFKA_SASL_PASSWORD
data:
  label: outcome
  classes: [legit, fraud]     # the second is the positive class
  class_weights: balanced
  ignore: [payment_id]
http:
  listen: 127.0.0.1:9464
  predict: true
  token_file: /run/secrets/predict-token         # or ETASTREAM_HTTP_TOKEN
