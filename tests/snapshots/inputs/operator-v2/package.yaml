apiVersion: plimsoll/v1
name: operator
version: 2.0.0
