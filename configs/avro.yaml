# Avro from Confluent's serializers. The password is in ETASTREAM_KAFKA_REGISTRY_PASSWORD.
name: orders
kafka:
  brokers: [127.0.0.1:9092]
  input: orders
  format: avro
  registry:
    url: https://registry.example.com:8081
    username: etastream
data:
  label: returned
  categorical: [$key]  # the record's key
