image: localhost/setpoint:local
replicas: 1
# Required, for instance http://prometheus.monitoring:9090
prometheusURL: ""
