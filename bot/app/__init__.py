"""The application behind every interface: settings, access, quotas and the service."""
