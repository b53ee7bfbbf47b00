package tenure

expiration contains {"mode": "Graceful", "at": input.node.createdAt + (7 * 86400)}
