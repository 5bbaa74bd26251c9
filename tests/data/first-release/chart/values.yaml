greeting: first
password: first-password
size: 1
extra: false
