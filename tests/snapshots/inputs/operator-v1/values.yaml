size: 1
password: open-sesame
