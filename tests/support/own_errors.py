"""Error classes as a provider writes them. The stored samples name this module."""

from skill_errors import EndpointUnreachableError, SkillError


class QuotaError(SkillError):
    code = "QUOTA_EXCEEDED"
    status = 429


class MaintenanceError(SkillError):
    code = "MAINTENANCE"
    status = 503


class DeclinedError(SkillError):
    code = "CARD_DECLINED"
    status = 402

    def __init__(self, reason):
        super().__init__(f"Declined: {reason}")


class DownError(EndpointUnreachableError):
    def __init__(self, name="Payments", **options):
        super().__init__(f"{name} is down", **options)
        self.name = name
