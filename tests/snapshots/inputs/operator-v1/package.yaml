apiVersion: plimsoll/v1
name: operator
version: 1.0.0
