# Bare Protobuf messages. With a registry, name it as avro.yaml does, in place of the file.
name: orders
kafka:
  brokers: [127.0.0.1:9092]
  input: orders
  format: protobuf
  schema_file: configs/order.proto
  message: shop.Order
data:
  label: returned
  required: [amount]
