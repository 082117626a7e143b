"""What the NameNode's and the DataNodes' halves of WebHDFS share."""
