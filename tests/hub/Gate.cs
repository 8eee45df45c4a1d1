/// Stands in front of the hub: reports each request, checks its token, and redirects negotiation.
public sealed class Gate(Flags flags)
{
    public const string MovedPath = "/moved";
    const string MovedToken = "handed-over";

    public Task Admit(HttpContext http, RequestDelegate next)
    {
        var request = http.Request;
        string authorization = request.Headers.Authorization;
        Report.Event(new { @event = "request", path = request.Path.Value, query = request.QueryString.Value, authorization });

        var token = request.Path.StartsWithSegments(MovedPath) ? MovedToken : flags.Token;
        if (token != null && authorization != $"Bearer {token}")
            return Results.Unauthorized().ExecuteAsync(http);
        if (flags.Redirect && request.Path == "/hub/negotiate")
            return http.Response.WriteAsJsonAsync(new { url = $"http://{request.Host}{MovedPath}", accessToken = MovedToken });
        return next(http);
    }
}
