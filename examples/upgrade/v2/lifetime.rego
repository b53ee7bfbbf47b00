package tenure

expiration contains {"mode": "Eventual", "at": input.node.createdAt + 86400}
