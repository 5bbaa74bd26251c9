apiVersion: v2
name: shop
version: 1.0.0
appVersion: "2.0"
dependencies:
  - {name: db, version: 0.1.0, condition: db.enabled}
