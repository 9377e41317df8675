# The job as the Compose file runs it, beside a broker named kafka.
name: demand
kafka:
  brokers: [kafka:19092]
  input: rides
data:
  label: count
http:
  listen: 0.0.0.0:9464        # every interface of the container, so the port can be published
