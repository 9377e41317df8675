# All that `pipeline run` needs. Kernels, loss and lambda are chosen from the data.
name: demand
kafka:
  brokers: [127.0.0.1:9092]
  input: rides
data:
  label: count
