version: v2
lint:
  use: [STANDARD, COMMENTS]
  # The service is named for the product: likewise.v1.Likewise.
  except: [SERVICE_SUFFIX]
breaking:
  use: [FILE]
