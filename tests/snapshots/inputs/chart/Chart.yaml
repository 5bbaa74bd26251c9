apiVersion: v2
name: site
version: 1.2.3
