apiVersion: v2
name: setpoint
description: Holds a PromQL signal at a set point
version: 0.1.0
