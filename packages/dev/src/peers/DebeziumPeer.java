import io.debezium.embedded.Connect;
import io.debezium.engine.DebeziumEngine;
import java.io.BufferedReader;
import java.io.ByteArrayOutputStream;
import java.io.InputStreamReader;
import java.nio.charset.StandardCharsets;
import java.util.Base64;
import java.util.Map;
import java.util.Properties;
import org.apache.avro.generic.GenericDatumReader;
import org.apache.avro.generic.GenericDatumWriter;
import org.apache.avro.io.DecoderFactory;
import org.apache.avro.io.EncoderFactory;
import org.apache.kafka.connect.json.JsonConverter;
import org.apache.kafka.connect.source.SourceRecord;

/**
 * Runs the Debezium engine with the settings in its arguments (name=value) and prints each record. Until its input
 * ends it also answers requests, so that one JVM serves a whole test file. Lines hold words in base64, or "-" for null.
 */
public class DebeziumPeer {
  static final JsonConverter WITH_SCHEMA = converter(true);
  static final JsonConverter BARE = converter(false);

  public static void main(String[] args) throws Exception {
    var settings = new Properties();
    for (var argument : args) settings.put(argument.split("=", 2)[0], argument.split("=", 2)[1]);
    var engine = DebeziumEngine.create(Connect.class)
        .using(settings)
        .using((success, message, error) -> {
          if (error != null) error.printStackTrace();
          Runtime.getRuntime().halt(success ? 0 : 1);
        })
        .notifying(event -> printRecord(event.value()))
        .build();
    new Thread(engine).start();

    var requests = new BufferedReader(new InputStreamReader(System.in));
    for (String line; (line = requests.readLine()) != null;) answer(line.split(" ", -1));
    Runtime.getRuntime().halt(0);
  }

  static JsonConverter converter(boolean schemas) {
    var converter = new JsonConverter();
    converter.configure(Map.of("schemas.enable", schemas), false);
    return converter;
  }

  static void printRecord(SourceRecord record) {
    var topic = record.topic();
    print("record", utf8(topic),
        WITH_SCHEMA.fromConnectData(topic, record.keySchema(), record.key()),
        WITH_SCHEMA.fromConnectData(topic, record.valueSchema(), record.value()),
        BARE.fromConnectData(topic, record.keySchema(), record.key()),
        BARE.fromConnectData(topic, record.valueSchema(), record.value()));
  }

  static void answer(String[] request) {
    var base64 = Base64.getDecoder();
    try {
      if (request[0].equals("connect")) {
        var data = WITH_SCHEMA.toConnectData("", base64.decode(request[1]));
        print("reply", WITH_SCHEMA.fromConnectData("", data.schema(), data.value()));
        return;
      }
      var schema = new org.apache.avro.Schema.Parser().parse(new String(base64.decode(request[1]), StandardCharsets.UTF_8));
      var datum = new GenericDatumReader<>(schema).read(null, DecoderFactory.get().binaryDecoder(base64.decode(request[2]), null));
      var again = new ByteArrayOutputStream();
      new GenericDatumWriter<>(schema).write(datum, EncoderFactory.get().directBinaryEncoder(again, null));
      print("reply", again.toByteArray(), utf8(String.valueOf(datum)));
    } catch (Exception error) {
      print("refusal", utf8(error.toString()));
    }
  }

  static byte[] utf8(String text) {
    return text.getBytes(StandardCharsets.UTF_8);
  }

  static void print(String kind, byte[]... words) {
    var line = new StringBuilder(kind);
    for (var word : words) line.append(' ').append(word == null ? "-" : Base64.getEncoder().encodeToString(word));
    System.out.println(line);
  }
}
