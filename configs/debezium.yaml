# A table's changes from Debezium. Rows whose label is still null are skipped.
# To learn from an export of the table first: pipeline run -c debezium.yaml --backfill export/
name: deliveries
kafka:
  brokers: [127.0.0.1:9092]
  input: shop.public.deliveries
  format: json
  envelope: debezium
data:
  label: minutes
  ignore: [id, delivered_at]
