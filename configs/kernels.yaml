# Kernels listed by hand. The published eta gives each one's weight, and is
# exactly 0 for those that the model does not need.
name: demand
kafka:
  brokers: [127.0.0.1:9092]
  input: rides
data:
  label: count
  task: regression
  features: [hour, weekday, temp, humidity, wind]
  categorical: [weekday]
kernels:
  - name: trend
    type: linear
  - name: calendar
    type: matern
    nu: 0.5
    columns: [hour, weekday]
  - name: weather
    type: gaussian
    columns: [temp, humidity, wind]
    bandwidth: 1.5            # in standard deviations of the columns
    approx: rff
    features: 512
  - name: interactions
    type: polynomial
    degree: 2
    features: 128
    requires: [trend]         # active only while trend is
mkl:
  loss: huber
  lambda: 1e-4
  half_life: 500000           # rows
